"""Chooses what `parley evaluate` measures, and prints it."""

from engine.evaluation.study import Study
from engine.tables import print_table
from engine.types import EngineError


def run_study(subject: str, study: Study, as_json: bool) -> None:
    if study.split not in ("dev", "test"):
        raise EngineError("--split must be dev or test.")
    if subject == "mentions":
        from engine.evaluation.mentions import mention_tables

        tables = mention_tables(study)
    elif subject == "conversations" and not study.file:
        from engine.evaluation.conversations import conversation_study

        tables = conversation_study(study)
    elif study.file or subject == "detection":
        from engine.evaluation.detection import own_tables, public_tables

        tables = own_tables(study.file, study) if study.file else public_tables(study)
    else:
        from engine.evaluation.replies import reply_tables

        tables = reply_tables(study, subject)
    for title, rows in tables:
        print_table(title, rows, as_json)
