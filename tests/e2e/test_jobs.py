"""Jobs under the real launchers, on nodes that are network namespaces."""

import json
import os
import pty
import signal

import launchers
import pytest
import testbed
from conftest import Assay, needs, wait_until

CASES = [
    "--backend",
    "cpu",
    "--level",
    "smoke",
    "--filter",
    "basics.*",
    "--filter",
    "collectives.*/all*",
    "--filter",
    "strategies.ddp_on_all_devices",
]
ONE_CASE = ["--backend", "cpu", "--devices", "1", "--filter", "collectives.in_flight/fp32/all"]


@pytest.fixture(scope="module")
def shared_bed(tmp_path_factory):
    needs(testbed.unavailable())
    folder = tmp_path_factory.mktemp("bed")
    with testbed.Testbed(folder, 4, Assay(folder).env) as bed:
        yield bed


@pytest.fixture
def bed(shared_bed):
    yield shared_bed
    shared_bed.mend()


@pytest.fixture(scope="module")
def cluster(shared_bed):
    needs(launchers.slurm_unavailable())
    with launchers.Slurm(shared_bed) as slurm:
        yield slurm


class Srun:
    def __init__(self, assay, slurm):
        self.assay, self.slurm = assay, slurm

    def start(self, layout, *arguments, before=":"):
        """`before` is a shell command that each task runs first. It may add to "$@"."""
        script = f'{before}\nexec assay "$@" --out {self.assay.out}'
        return self.slurm.start(
            "srun",
            *layout.split(),
            "sh",
            "-c",
            script,
            "sh",
            *map(str, arguments),
            env=self.assay.env,
        )

    def finish(self, process):
        done = testbed.finish(process)
        reports = self.assay.reports()
        reports.text = done.stdout + done.stderr
        reports.code = done.returncode
        return reports

    def __call__(self, layout, *arguments, before=":"):
        reports = self.finish(self.start(layout, *arguments, before=before))
        assert reports.code == reports.exit_code, reports.text
        return reports


@pytest.fixture
def srun(assay, bed, cluster):
    return Srun(assay, cluster)


def on(node, command):
    return f'if [ "$(hostname)" = {node} ]; then {command}; fi'


def verdicts(reports):
    return {host["host"]: host["verdict"] for host in reports.json["hosts"]}


def reasons_of(reports, name):
    (host,) = (host for host in reports.json["hosts"] if host["host"] == name)
    return " ".join(host["summary"]["reasons"])


def expect_a_whole_job(reports, nodes):
    assert verdicts(reports) == dict.fromkeys(nodes, "pass"), reports.json["summary"]["reasons"]
    assert reports.verdict == "pass"
    devices = [f"{node}/cpu:{index}" for node in nodes for index in range(2)]
    across = [case for case in reports.cases if "host" not in case]
    assert all(case["devices"] == devices for case in across)
    passed = {case["id"].split("/")[0] for case in across if case["status"] == "pass"}
    assert {
        "collectives.all_reduce",
        "collectives.barrier",
        "strategies.ddp_on_all_devices",
    } <= passed
    assert [case["host"] for case in reports.cases if case["id"] == "basics.allocation"] == nodes


@pytest.mark.parametrize("layout", ["-N2 -n2", "-N2 -n4"])
def test_srun(srun, layout):
    expect_a_whole_job(srun(layout, "run", *CASES), ["n1", "n2"])


@pytest.mark.parametrize(
    ("command", "typed", "hosts"),
    [
        ("bash --norc", "{assay}", 0),
        ("bash --norc", "srun --overlap -N2 -n2 timeout 100 {assay}", 2),
        ("{assay}", "", 2),
    ],
)
def test_at_the_prompt_of_srun_pty_it_is_alone(assay, bed, cluster, command, typed, hosts):
    own = f"assay run {' '.join(ONE_CASE)} --out {assay.out}"
    keyboard, terminal = pty.openpty()
    argv = ["srun", "-N2", "-n2", "--pty", *command.format(assay=own).split()]
    process = cluster.start(*argv, env=assay.env, stdin=terminal, stdout=terminal)
    if typed:
        os.write(keyboard, f"{typed.format(assay=own)} >/dev/null; exit\n".encode())
    done = testbed.finish(process)
    os.close(keyboard)
    os.close(terminal)
    report = assay.reports().json
    assert (done.returncode, report["verdict"], len(report.get("hosts", []))) == (0, "pass", hosts)


@pytest.mark.parametrize("release", [4, 5])
def test_mpirun(assay, bed, release):
    needs(launchers.mpirun_unavailable(release))
    process = launchers.mpirun(
        bed,
        2,
        assay.bin / "assay",
        "run",
        *CASES,
        "--out",
        assay.out,
        env=assay.env,
        nodes=["n1", "n2"],
        release=release,
    )
    assert testbed.finish(process).returncode == 0
    expect_a_whole_job(assay.reports(), ["n1", "n2"])


@pytest.mark.parametrize("rendezvous", ["static", "c10d"])
@pytest.mark.wheel
def test_torchrun(assay, rendezvous):
    needs(testbed.unavailable() or launchers.torchrun_unavailable())
    with testbed.Testbed(assay.folder, 2, assay.env) as bed:
        agents = launchers.torchrun(
            bed, 2, assay.bin / "assay", "run", *CASES, rendezvous=rendezvous
        )
        assert [testbed.finish(agent).returncode for agent in agents] == [0, 0]
    expect_a_whole_job(assay.reports(), ["n1", "n2"])


def test_a_job_has_a_budget_on_each_host(srun):
    reports = srun("-N2", "run", *CASES, "--budget", "0.001")
    assert reports.verdict == "pass", reports.text
    assert reports.json["run"]["budget"] == 0.001
    assert "(within --budget)" in reports.text
    assert all(host["run"]["plan"]["unreached"]["run"] > 0 for host in reports.json["hosts"])


def test_tasks_that_each_have_one_device_cover_them_all(srun):
    reports = srun(
        "-N2 --ntasks-per-node=2",
        "run",
        "--backend",
        "sim",
        "--filter",
        "basics.allocation",
        "--filter",
        "strategies.ddp_on_all_devices/32_true",
        before='set -- "$@" --device $((SLURM_LOCALID + 4))',
    )
    assert reports.verdict == "pass", reports.text
    places = [
        (case["host"], *case["devices"])
        for case in reports.cases
        if case["id"] == "basics.allocation"
    ]
    assert places == [("n1", "sim:0"), ("n1", "sim:1"), ("n2", "sim:0"), ("n2", "sim:1")]
    assert reports.cases[0]["devices"] == [f"{host}/{device}" for host, device in places]


def test_a_burn_in_spans_the_job_and_its_report_feeds_gate_and_fleet(srun, assay):
    reports = srun("-N2", "burn", "--backend", "sim", "--devices", 2, "--duration", 1)
    assert verdicts(reports) == {"n1": "pass", "n2": "pass"}, reports.text
    assert len(reports.case("burn.collective/all_reduce")["devices"]) == 4
    assert {entry["host"] for entry in reports.json["fingerprints"]} == {"n1", "n2"}
    assert (
        json.loads(assay("fleet", assay.out, "--json", "--min-effect", 0.99).stdout)["hosts"] == 2
    )
    for devices, code in ((2, 0), (4, 1)):
        policy = {
            "allow": {"simulated": True},
            "expect": {"devices": devices},
            "require": ["burn.memory"],
        }
        (assay.folder / "p.json").write_text(json.dumps(policy))
        assert assay("gate", "--policy", "p.json", assay.out, "--out", "g").returncode == code


def test_independent_tasks_write_one_report_per_host(srun, assay):
    assert (
        testbed.finish(srun.start("-N2 -n4", "run", *ONE_CASE, "--launcher", "none")).returncode
        == 0
    )
    assert sorted(path.name for path in assay.out.iterdir()) == ["n1", "n2"]
    assert assay("fleet", assay.out, "--hosts", "n[1-2]").returncode == 0


@pytest.mark.parametrize("allocation", ["salloc", "sbatch"])
def test_without_srun_it_runs_alone(assay, cluster, allocation):
    command = ["assay", "run", *ONE_CASE, "--out", str(assay.out)]
    start = (
        ["salloc", "-N2", "-n4", *command]
        if allocation == "salloc"
        else ["sbatch", "--wait", "-N2", "-n4", "--wrap", " ".join(command)]
    )
    assert cluster.run(*start, env=assay.env).returncode == 0
    assert "hosts" not in assay.reports().json


def test_two_steps_of_one_job_do_not_collide(assay, cluster):
    step = f"srun --overlap assay run {' '.join(ONE_CASE)} --out {assay.folder}/"
    done = cluster.run(
        "salloc",
        "-N2",
        "sh",
        "-c",
        f"{step}a & {step}b & wait",
        env=assay.env | {"MASTER_PORT": "20000"},
    )
    for name in "ab":
        assert verdicts(assay.reports(assay.folder / name)) == {"n1": "pass", "n2": "pass"}, done


def test_a_task_with_other_options_is_named(srun):
    reports = srun("-N3", "run", *ONE_CASE, before=on("n1", 'set -- "$@" --seed 5'))
    assert (reports.verdict, reports.cases) == ("incomplete", [])
    assert reasons_of(reports, "n1") == "task 0 differs in --seed: 5, where others have 0"


def test_bad_input_ends_every_task(srun, assay):
    assert testbed.finish(srun.start("-N2", "run", "--filter", "nothing.*")).returncode == 2
    assert not assay.out.exists()


def test_a_task_that_never_arrives_is_named_with_its_host(srun):
    reports = srun("-N3", "run", *ONE_CASE, "--join-timeout", 8, before=on("n2", "exit"))
    assert verdicts(reports) == {"n1": "pass", "n2": "incomplete", "n3": "pass"}
    assert "task 1 never arrived" in reasons_of(reports, "n2")


def test_without_task_0_the_others_leave_reports(srun, assay):
    process = srun.start("-N2", "run", *ONE_CASE, "--join-timeout", 3, before=on("n1", "exit"))
    assert testbed.finish(process).returncode == 3
    assert "task 0" in assay.reports(assay.out / "n2.task1").json["run"]["problems"][0]


@pytest.mark.parametrize(("how", "status"), [("hang", "timeout"), ("crash", "crash")])
def test_a_rank_that_hangs_or_dies_is_named_and_its_peers_are_not_blamed(srun, assay, how, status):
    assay.env["ASSAY_WORKER"] = str(assay.bin / "assay-misbehaving-worker")
    reports = srun(
        "-N2",
        "run",
        "--backend",
        "cpu",
        "--devices",
        1,
        "--timeout",
        4,
        "--filter",
        f"across.{how}_on_rank_1",
    )
    assert verdicts(reports) == {"n1": "pass", "n2": "fail"}, reports.text
    failure = reports.cases[0]
    assert failure["status"] == status
    assert "rank 1 on n2/cpu:0" in failure["message"]
    if how == "hang":
        assert (
            "rank 0 on n1/cpu:0 did not finish within the deadline of 4 s, waiting in all_reduce"
            in failure["message"]
        )


@pytest.mark.parametrize("how", ["kill", "cut"])
def test_a_host_that_is_lost_in_mid_job_is_named(srun, misbehaving, bed, how):
    assay = misbehaving
    process = srun.start(
        "-N3",
        "burn",
        "--backend",
        "cpu",
        "--devices",
        1,
        "--duration",
        12,
        "--join-timeout",
        10,
        "--filter",
        "burn.says_so",
        before=f"echo $$ >{assay.folder}/$(hostname).pid",
    )
    report = assay.out / "report.json"
    assay.wait_for_file("burning2")
    if how == "kill":
        os.kill(int((assay.folder / "n3.pid").read_text()), signal.SIGKILL)
    else:
        bed.cut_between("n1", "n3")
    wait_until(lambda: "had not finished when" not in report.read_text(), "the job ends")
    bed.mend()
    reports = srun.finish(process)
    assert verdicts(reports) == {"n1": "pass", "n2": "pass", "n3": "fail"}, reports.text
    assert "task 2 fell silent" in reasons_of(reports, "n3")
    assert reports.json["summary"]["drain_reason"] == ""


def test_pairs_find_the_host_whose_collectives_are_wrong(srun, assay):
    assay.env["ASSAY_WORKER"] = str(assay.bin / "assay-misbehaving-worker")
    reports = srun(
        "-N4",
        "run",
        "--backend",
        "cpu",
        "--devices",
        1,
        "--filter",
        "across.sum",
        "--filter",
        "across.sum_again",
        before=on("n3", "export MISBEHAVE_SUM=1"),
    )
    assert verdicts(reports) == {"n1": "pass", "n2": "pass", "n3": "fail", "n4": "pass"}, (
        reports.text
    )
    assert reports.json["summary"]["suspects"] == ["n3"]
    (rest,) = (
        case for case in reports.cases if case["id"] == "across.sum_again" and "host" not in case
    )
    assert (rest["status"], len(rest["devices"])) == ("pass", 3)


def test_the_hosts_of_a_job_can_form_subgroups(srun, assay):
    assay.env["ASSAY_WORKER"] = str(assay.bin / "assay-misbehaving-worker")
    reports = srun(
        "-N3", "run", "--backend", "cpu", "--devices", 2, "--filter", "sharded.subgroups"
    )
    (across,) = (case for case in reports.cases if "host" not in case)
    assert (across["status"], len(across["devices"])) == ("pass", 6), reports.text


def test_pairs_find_a_cut_link(srun, bed):
    bed.cut_between("n3", "n4")
    reports = srun("-N4", "run", *ONE_CASE, "--timeout", 4)
    assert reports.case("cluster.link")["devices"] == ["n3", "n4"], reports.text
    assert verdicts(reports) == {"n1": "pass", "n2": "pass", "n3": "incomplete", "n4": "incomplete"}


def test_pairs_find_a_slow_host(srun, bed):
    bed.slow("n2", "20mbit")
    reports = srun(
        "-N3", "bench", "--backend", "cpu", "--devices", 1, "--filter", "all_reduce/256k"
    )
    assert verdicts(reports) == {"n1": "pass", "n2": "fail", "n3": "pass"}, reports.text
    assert {"cluster/all_reduce/256k", "link/all_reduce/256k"} == {
        rate["id"] for rate in reports.json["benchmarks"]
    }


def test_an_acceptance_answers_for_each_host(srun, assay):
    fault = on("n2", 'set -- "$@" --inject health.rdma_port_flaps')
    options = ("--backend", "sim", "--devices", 1, "--level", "smoke", "--duration", 1)
    reports = srun("--nodes 3", "accept", *options, before=fault)
    answers = {host["host"]: host["acceptance"] for host in reports.json["hosts"]}
    assert answers == {"n1": "accept", "n2": "reject", "n3": "accept"}, reports.text
    assert "n2: reseat mlx5_5" in reports.text
    across = {case["id"] for case in reports.cases if "host" not in case}
    assert {"bench.all_reduce/1m", "burn.collective/all_reduce"} <= across
    assert any(name.startswith("collectives.") for name in across)
    packed = assay("evidence", assay.out, "--out", "job.tar.gz").stdout.split()[1:]
    assert {name.partition("/")[0] for name in packed} == {"n2"}
    assay("fleet", assay.out, "--out", "fleet")
    assert "n2" in (assay.folder / "fleet/bad-hosts.txt").read_text().split()
