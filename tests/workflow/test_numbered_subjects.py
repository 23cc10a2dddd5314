from pathlib import Path

from curation import workflow
from curation.demo.writing import save
from tests.helpers import face, read


def test_a_subject_whose_zeros_a_spreadsheet_dropped_is_the_same_person(here):
    for day, (name, subjects) in enumerate({"monday": ["007", "070"], "friday": ["7"]}.items()):
        lines = ["path,age,subject"]
        for number, subject in enumerate(subjects):
            save(Path(f"{name}/{subject}.jpg"), face(10 * day + number))
            lines.append(f"{subject}.jpg,30,{subject}")
        Path(f"{name}/labels.csv").write_text("\n".join(lines))
        workflow.ingest("csv", f"{name}/labels.csv", name=name, framing="none")
    workflow.split(people=False)
    groups = dict(read("face").select("sample_id", "group_id").rows())
    assert groups["monday/007"] == groups["friday/7"] != groups["monday/070"]
    assert workflow.remove(subject="monday/007").namesakes == ["curate remove --subject friday/7"]
