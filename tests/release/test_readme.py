import re
import subprocess
from contextlib import ExitStack

from tests.cli.processes import free_port, serving

# With --fail, an error reply fails the example. Activation lasts only for its own shell, so each block repeats it.
SHELL = 'set -e; curl() { command curl --fail --silent --show-error "$@"; }; '
ACTIVATE = ". .venv/bin/activate"


def test_every_example_runs_as_written(clone, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("HYPERNEXT_PORT", str(port))
    readme = (clone / "README.md").read_text().replace(":8000", f":{port}")
    shell, printed = SHELL, []
    with ExitStack() as server:
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", readme, re.MULTILINE | re.DOTALL):
            if re.match(r"(make|hypernext) up\b", code):
                server.close()
                start = ["bash", "-c", f"{shell}exec {code}"]
                server.enter_context(serving(start, port, tmp_path / "log", patience=1800, cwd=clone))
                continue
            command = ["bash", "-c", shell + code] if language == "sh" else [clone / ".venv/bin/python", "-c", code]
            printed.append(subprocess.run(command, cwd=clone, check=True, stdout=subprocess.PIPE, text=True).stdout)
            if ACTIVATE in code:
                shell += f"{ACTIVATE}; "

    assert '"source":"model"' in printed[0]
    assert '"distance_km"' in printed[-1]
    assert all(printed)


def test_every_link_leads_to_a_file(clone):
    for page in (*clone.glob("*.md"), *clone.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
