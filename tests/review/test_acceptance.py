from pathlib import Path

import pytest

from tests.review.test_revisions import ALLOW, commit, git

pytestmark = pytest.mark.slow

CAP = f"""{ALLOW}
@param("most")
forbid (principal, action, resource) when {{ context.history.calls > 3 }};"""
LOOSER = CAP.replace("3", "4")


@pytest.fixture(autouse=True)
def repository(elsewhere, write):
    write("tables/tools.json", '{"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}')
    write("a.cedar", CAP)
    write("b.cedar", CAP)
    git("init", "-q")
    commit()
    write("a.cedar", LOOSER)


@pytest.fixture
def run(policyeval):
    def run(format="json", base="HEAD", flags=("--accepted", "accepted")):
        gate = ["--base", base, "--fail-on", "looser", *flags]
        return policyeval("diff", ".", *gate, "--format", format)

    return run


@pytest.fixture
def accept(run, report, write):
    """Does what the failing report says."""

    def accept(reason="Wanted"):
        result = run()
        assert result.exit_code == 1
        draft = report(result, "diff")["to_accept"]
        write(draft["file"], draft["text"].replace('""', reason))
        return Path(draft["file"])

    return accept


def test_every_format_says_that_it_is_looser_and_accepted(run, accept, report):
    file = accept()
    body = report(run(), "diff")
    assert body["verdict"] == "looser" and "to_accept" not in body
    assert body["policies"][0]["accepted"] == {"file": str(file), "reason": "Wanted"}
    for result in map(run, ["table", "markdown"]):
        assert result.exit_code == 0
        assert "looser, accepted" in result.stdout and "Wanted" in result.stdout


def test_without_the_flag_nothing_is_accepted(run, accept):
    accept()
    result = run("table", flags=())
    assert result.exit_code == 1 and "--accepted FOLDER" in " ".join(result.stdout.split())


@pytest.mark.parametrize(
    ("name", "text"), [("a.cedar", CAP.replace("3", "5")), ("tables/egress.cedar", "// None yet")]
)
def test_another_parameter_or_table_is_another_change(run, accept, write, report, name, text):
    accept()
    write(name, text)
    result = run()
    assert result.exit_code == 1 and "not what was accepted" in report(result, "diff")["notes"][0]


def test_another_base_is_another_change(run, accept, write):
    accept()
    write("a.cedar", CAP.replace("3", "2"))
    git("commit", "-qm", "stricter", "a.cedar")
    write("a.cedar", LOOSER)
    assert run().exit_code == 1


def test_each_policy_needs_its_own(run, accept, write):
    accept()
    write("b.cedar", LOOSER)
    assert "a.cedar" not in accept().read_text()
    assert run().exit_code == 0


def test_it_is_spent_even_if_it_moves(run, accept, write):
    file = accept()
    commit()
    write("a.cedar", CAP)
    commit()
    write("a.cedar", LOOSER)
    file.rename("accepted/moved.yml")
    accept("Wanted again")
    assert run().exit_code == 0


def test_new_deleted_and_undecided_files_can_be_accepted(run, accept, write):
    write("a.cedar", "permit (")
    commit()
    write("a.cedar", LOOSER)
    Path("b.cedar").rename("c.cedar")
    file = accept()
    assert run().exit_code == 0
    file.write_text(file.read_text().replace('"unknown"', "looser"))
    assert run().exit_code == 1


def test_line_ends_and_the_name_of_the_base_do_not_count(run, accept, write):
    write("a.cedar", '@include("b.cedar")\nforbid (principal, action, resource);')
    commit()
    write("a.cedar", f'@include("b.cedar")\n{ALLOW}')
    for file in (accept(), Path("a.cedar"), Path("b.cedar")):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert run(base="HEAD~0").exit_code == 0


def test_it_needs_a_reason(run, accept):
    file = accept('" "')
    result = run()
    assert result.exit_code == 2 and f"{file}:1" in result.stderr and "is empty" in result.stderr


@pytest.mark.parametrize("is_folder", [True, False])
def test_a_link_is_refused(run, accept, tmp_path, is_folder):
    path = accept().parent if is_folder else accept()
    path.symlink_to(path.rename(tmp_path / "unguarded"))
    result = run()
    assert result.exit_code == 2 and "through a link" in result.stderr


@pytest.mark.parametrize("name", ["a.cedar", "part.cedar", "tables/egress.cedar"])
def test_a_base_that_does_not_load_is_bound_by_its_files(run, accept, write, name):
    write("a.cedar", '@include("part.cedar") permit (principal, action, resource) when { 1 };')
    write("part.cedar", "forbid (principal, action, resource);")
    write("tables/egress.cedar", "")
    commit()
    broken = Path("a.cedar").read_text()
    write("a.cedar", LOOSER)
    file = accept()
    write("unrelated.txt", "")
    git("add", "unrelated.txt")
    git("commit", "-qm", "unrelated")
    assert run().exit_code == 0
    write("a.cedar", broken)
    write(name, Path(name).read_text() + "\n// Edited")
    git("commit", "-qm", "another base", name)
    write("a.cedar", LOOSER)
    write("tables/egress.cedar", "")
    assert f"{file} does not count for a.cedar" in run().stdout


def test_a_copy_under_another_ending_does_not_hide_that_it_is_spent(run, accept, write):
    file = accept()
    write("accepted/0.txt", file.read_text())
    commit()
    write("a.cedar", CAP)
    commit()
    write("a.cedar", LOOSER)
    assert run().exit_code == 1
