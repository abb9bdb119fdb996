import pytest

import lawsmith
from lawsmith.cli import main

pytestmark = pytest.mark.usefixtures("without_named_laws")


@pytest.mark.parametrize("closed_count", [1, 2])
def test_a_cluster_gives_the_same_result_as_threads_when_workers_close(hard, cluster, closed_count, monkeypatch):
    def close_workers(progress):
        if progress.rounds == 1:
            for worker in list(cluster.workers.values())[:closed_count]:
                cluster.sync(worker.close)

    if closed_count == 2:
        monkeypatch.setattr("lawsmith.agent.dask_executor.WORKER_TIMEOUT_SECONDS", 1.5)
    result = lawsmith.discover(hard, "y", rounds=2, cluster=cluster.scheduler_address, on_progress=close_workers).record
    assert result.front == lawsmith.discover(hard, "y", rounds=2, jobs=2).record.front
    assert any("this machine did" in note for note in result.notes) == (closed_count == 2)


def test_eval_cases_run_on_the_workers(cluster, tmp_path, capsys):
    command = ["eval", "strogatz", "--every", "14", "--rounds", "0", "--out", str(tmp_path)]
    assert main([*command, "--cluster", cluster.scheduler_address]) == 0
    assert "NMSE" in capsys.readouterr().err
    assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 1
