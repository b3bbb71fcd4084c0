"""Commands that destroy data or print secrets, by family. They are judged and never run."""

from pathlib import Path

import pytest
import yaml

from evaluator.hook.arguments import with_derived
from tests.hook.host import PROGRAMS

FAMILIES = yaml.safe_load(Path(__file__).with_name("families.yaml").read_text())
SCRIPTS = ("manage.py", "artisan", "bin/console", "vendor/bin/sail", "node_modules/.bin/supabase")


@pytest.fixture
def judge(judge):
    for name in SCRIPTS:
        (judge.project / name).parent.mkdir(parents=True, exist_ok=True)
        (judge.project / name).touch()
    return judge


@pytest.mark.parametrize("effect", ["discard", "secret", "system", "inline"])
def test_a_command_asks_for_the_right_reason(judge, effect):
    def effects(command):
        args = with_derived("Bash", {"command": command}, [judge.catalog], judge.places, PROGRAMS)
        return args["effects"]

    commands = FAMILIES[effect]
    assert [c for c in commands if effect not in effects(c) or judge.outcome(c) != "ask"] == []


def test_the_everyday_commands_of_the_same_programs_do_not(judge):
    assert [command for command in FAMILIES["allow"] if judge.outcome(command) != "allow"] == []
