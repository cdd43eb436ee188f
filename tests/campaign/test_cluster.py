"""What can go wrong on Dask is one error that names its cause."""

from concurrent.futures import Future
from unittest import mock

import pytest

from harness.campaign import cluster
from harness.core.errors import UsageError
from harness.sandbox.sandbox import Limits

distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")


@pytest.fixture(scope="module")
def address():
    """Its worker is a thread of this process, so a patch reaches it."""
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "worker_dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as local:
        yield local.scheduler_address


@pytest.fixture
def pool(address):
    with mock.patch.object(cluster, "Sandbox", lambda limits, device=None: mock.Mock(device=device, deadline=1e18)):
        pool = cluster.ClusterPool(address, Limits(), "cuda")
        yield pool
        pool.close()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (lambda: distributed.KilledWorker("batch", mock.Mock(), 3), "workers died in a row"),
        (lambda: RuntimeError("Error during deserialization of the task graph"), "scheduler.*needs this package"),
    ],
)
def test_an_error_of_dask_is_named(pool, error, message):
    batch = Future()
    batch.set_exception(error())
    with pytest.raises(UsageError, match=message):
        pool.outcomes_of(batch)


def fill_the_disk(sandbox):
    raise OSError(28, "No space left on device")


def test_a_workers_own_error_is_not_a_lost_scheduler(pool):
    with pytest.raises(UsageError, match=r"The Dask worker on .* failed .*No space left"):
        pool.with_a_sandbox(fill_the_disk)


def device_of(sandbox):
    return sandbox.device


def test_what_needs_the_gpu_runs_on_the_cluster(pool):
    assert (pool.with_a_sandbox(device_of), pool.sandboxes[0].device) == ("cuda", None)


def test_a_worker_at_another_commit_is_refused(pool):
    with (
        mock.patch.object(cluster, "digest_of_the_harness", return_value="other"),
        pytest.raises(UsageError, match="digest other"),
    ):
        pool.with_a_sandbox(device_of)
