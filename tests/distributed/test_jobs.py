"""Jobs of real processes."""

import sys
import time
from pathlib import Path

import pytest
from launching import PROGRAMS, assert_passes, finish, free_port, start

from zoospore._distributed import rendezvous
from zoospore.cli import main

slow = pytest.mark.slow
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="looks at processes in /proc")
#: 127.0.0.1, as /proc writes it.
ON_LOOPBACK = "on {'0100007F'}"


@pytest.mark.parametrize("ranks", [2, pytest.param(3, marks=slow)])
def test_exchanges(ranks):
    assert_passes("exchanges.py", ranks)


@slow
def test_the_private_primitives_of_exchanges():
    assert_passes("private_exchanges.py", 3)


@slow
def test_data_parallel_training():
    assert_passes("data_parallel.py", 2)


@slow
@pytest.mark.parametrize("ranks", [2, 4])
def test_boosted_training(ranks):
    assert_passes("boosted.py", ranks)


@slow
@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("program", ["sharded.py", "split_batches.py"])
def test_the_automatic_modes(program, ranks):
    assert_passes(program, ranks)


@pytest.mark.parametrize(
    ("ranks", "setups"),
    [
        (2, "pipeline"),
        pytest.param(2, "data tensor sequence context experts level1 level2 level3", marks=slow),
        pytest.param(2, "interleaved gpipe stages", marks=slow),
        pytest.param(4, "context experts pipeline interleaved", marks=slow),
        pytest.param(8, "cube context-cube expert-cube", marks=slow),
    ],
)
def test_each_axis_gives_one_process_its_losses(ranks, setups):
    assert_passes("axes.py", ranks, *setups.split())


@slow
@pytest.mark.parametrize("first", range(0, 24, 4))
def test_random_layouts(first):
    assert_passes("axes.py", 4, *range(first, first + 4))


@slow
def test_levels_searches_and_pipelines_with_state():
    assert_passes("plans.py", 2)


@slow
def test_a_set_of_slices_loads_on_other_ranks():
    assert_passes("stored.py", 4, "save")
    assert_passes("stored.py", 2, "load")


@slow
def test_a_job_whose_rank_is_killed_starts_again_and_ends_with_the_same_weights():
    result = finish(start("run", "--ranks", 2, "--max-restarts", 1, PROGRAMS / "stored.py", "survive"))
    assert result.stdout.count("passed") == 2 and "starts again" in result.stderr, result.stderr


def eventually(condition, seconds):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.1)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def assert_ended_soon():
    assert time.time() - float(Path("time").read_text()) < 30
    pids = [pid for rank in (0, 1) for pid in Path(f"{rank}.pids").read_text().split()]
    eventually(lambda: not any(map(is_running, pids)), 5)


@needs_proc
@pytest.mark.parametrize(
    ("how", "status", "said"),
    [
        pytest.param("raises", 1, ["rank 1 raised an error", "KeyError: 'the reason'"], marks=slow),
        ("is killed", 137, ["rank 1 was killed by signal 9"]),
        pytest.param("kills its launcher", -9, [], marks=slow),
    ],
)
def test_a_failure_ends_the_job(how, status, said):
    result = finish(start("run", "--ranks", 2, PROGRAMS / "ending.py", how))
    verdict = result.stderr.partition("the job has ended")[2]
    assert result.returncode == status and all(part in verdict for part in said), result.stderr
    assert_ended_soon()


def on_two_hosts(size, *program):
    flags = [f"--worker_num={size}", f"--local_worker_num={size // 2}", f"--master_port={free_port()}"]
    launchers = [
        start("msrun", *flags, f"--node_rank={node}", "--log_dir=logs", "--join=True", *program)
        for node in (0, 1)
    ]
    return list(map(finish, launchers))


def under_torchrun(size, program, monkeypatch):
    """The stores that torchrun opens listen on every address, so it is given one and opens none."""
    store = rendezvous.open_store("127.0.0.1", 0, hosting=True)
    monkeypatch.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1")
    flags = ["--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{store.port}", "--rdzv-conf=is_host=0"]
    flags += ["--local-addr=127.0.0.1", f"--nproc-per-node={size}"]
    return finish(start(*flags, "-m", "zoospore", "run", program, module="torch.distributed.run"))


@slow
@needs_proc
def test_a_transformer_trains_on_two_hosts_and_resumes_on_half_the_ranks_under_torchrun(monkeypatch):
    results = on_two_hosts(4, "python", PROGRAMS / "transformer.py")
    assert [result.returncode for result in results] == [0, 0], results
    for rank in range(4):
        line = f"rank {rank} of 4, locally ({rank % 2}, 2), sum 10, {ON_LOOPBACK}"
        assert line in Path(f"logs/worker_{rank}.log").read_text() and line in results[rank // 2].stdout
    result = under_torchrun(2, PROGRAMS / "transformer.py", monkeypatch)
    assert result.returncode == 0, result.stderr
    for rank in range(2):
        assert f"rank {rank} of 2, locally ({rank}, 2), sum 3, {ON_LOOPBACK}" in result.stdout


@slow
@needs_proc
def test_a_failure_reaches_the_other_host():
    for result in on_two_hosts(2, PROGRAMS / "ending.py", "is killed"):
        assert result.returncode and "rank 1 was killed" in result.stderr
    assert_ended_soon()


@slow
@needs_proc
def test_msrun_leaves_its_job_running():
    result = finish(start("msrun", "--worker_num=2", f"--master_port={free_port()}", PROGRAMS / "places.py"))
    launcher = result.stdout.partition("process ")[2].partition(".")[0]
    eventually(lambda: not is_running(launcher), 200)
    assert "rank 1 of 2, locally (1, 2), sum 3" in Path("worker_1.log").read_text()


@slow
@needs_proc
def test_ranks_that_another_launcher_started(monkeypatch):
    ranks, shared = [], {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    for rank in (0, 1):
        for name, value in (shared | {"RANK": rank}).items():
            monkeypatch.setenv(name, str(value))
        ranks.append(start("run", PROGRAMS / "places.py"))
    for rank, result in enumerate(map(finish, ranks)):
        assert f"rank {rank} of 2, locally ({rank}, 2), sum 3, {ON_LOOPBACK}" in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("msrun --worker_num=4 --local_worker_num=2 true", "needs --node_rank"),
        ("msrun --worker_num=2 --node_rank=1 true", "has none of the 2 ranks"),
        ("msrun --worker_num=0 true", "at least 1"),
        ("msrun absent.py", "no script or command"),
    ],
)
def test_wrong_flags(arguments, said, capsys):
    with pytest.raises(SystemExit):
        main(arguments.split())
    assert said in capsys.readouterr().err
