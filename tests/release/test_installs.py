import subprocess
import sys
import venv

from tests.cli.processes import free_port, serving


def install(folder, requirement, clone):
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "-c", clone / "constraints.txt", requirement], check=True)
    return folder / "bin/hypernext"


def first_answer(command, tmp_path, **details):
    port = free_port()
    with serving([*command, "--port", str(port)], port, tmp_path / "log", cwd=tmp_path, **details) as (_, http):
        return http.get("/v1/recommendations", params={"user_id": "u1"}).json()


def test_installs_outside_the_checkout_serve(clone, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path / "dist", clone], check=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")

    from_git = install(tmp_path / "git", f"hypernext[cpu,train] @ git+file://localhost{clone}", clone)
    assert first_answer([from_git, "up", "--max-epochs", "1"], tmp_path)["source"] == "model"

    lean = install(tmp_path / "wheel", f"{wheel}[cpu]", clone)
    assert not list((tmp_path / "wheel").glob("lib/*/site-packages/torch"))
    assert first_answer([lean, "serve", "data/sample-shop"], tmp_path)["source"] == "model"

    refusal = subprocess.run([lean, "up", "--sample", "city"], cwd=tmp_path, capture_output=True, text=True)
    assert refusal.returncode == 1
    assert "[train]" in refusal.stderr
    assert "Traceback" not in refusal.stderr

    from_wheel = install(tmp_path / "wheel", f"{wheel}[all]", clone)
    (tmp_path / "shell").mkdir()
    (tmp_path / "shell/sh").symlink_to("/bin/sh")
    without_redis = {"PATH": str(tmp_path / "shell")}
    city = [from_wheel, "up", "--sample", "city", "--max-epochs", "1"]
    assert first_answer(city, tmp_path, env=without_redis)["source"] == "model"
