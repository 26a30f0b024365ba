import numpy as np

from hypernext_engine.coarse import CoarseScorer
from hypernext_engine.runtime import Runtime, Table


def test_the_shortlist_holds_the_exact_best_and_follows_changes(shop_version):
    random, runtime = np.random.default_rng(0), Runtime(shop_version.path)
    table = Table(runtime, random.standard_normal((30_007, 64), np.float32) + 3)
    queries, scorer = random.standard_normal((40, 64), np.float32), CoarseScorer(table)

    def share_found():
        exact = np.argsort(-queries @ table.host[: table.rows].T)[:, :10]
        return (scorer.shortlist(queries, 48)[:, :10] == exact).mean()

    assert share_found() >= 0.99
    assert (scorer.shortlist(queries[7:8], 48) == scorer.shortlist(queries, 48)[7]).all()
    assert len(set(scorer.shortlist(queries * 0, 500)[0])) == 500
    table.resize(31_001)
    for rows, scale in (np.arange(30_007, 31_001), 1), (np.arange(0, 31_001, 1000), 3):
        values = random.standard_normal((len(rows), 64), np.float32) * scale + 3
        table.write(rows, values)
        scorer.update(rows, values)
        assert share_found() >= 0.99
