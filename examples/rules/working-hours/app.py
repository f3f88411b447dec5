"""A rule in Python: no node is removed in working hours."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports.types import Description, Needs, Question, Ruling

DEFAULTS = {"from": 9, "to": 17}


class Hooks(exports.Hooks):
    def describe(self) -> Description:
        return Description("working-hours", "0.1.0", json.dumps(DEFAULTS))

    def validate(self, settings: str) -> Needs:
        if any(key not in DEFAULTS or hour not in range(25) for key, hour in json.loads(settings).items()):
            raise Err("the settings are `from` and `to`, each an hour from 0 to 24")
        return Needs([], [], [], owners=False, ages=False, extensions=[])

    def judge(self, question: Question) -> Ruling:
        hours, time = DEFAULTS | json.loads(question.settings), question.time
        is_working = time.weekday <= 5 and hours["from"] <= time.hour < hours["to"]
        kept = [(node, f"working hours last until {hours['to']}:00") for node in range(len(question.nodes))]
        return Ruling([], [], False, [], [], kept if is_working else [], [], [], [], [])
