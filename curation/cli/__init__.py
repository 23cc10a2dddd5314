"""The `curate` command: arguments in, summary out. Heavy imports happen inside each command."""

import click

from curation import __version__
from curation.cli import job, learning, looking, making, predicting
from curation.cli.frame import Curate, workspace_option


@click.group(cls=Curate, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="curate")
@workspace_option
def main() -> None:
    """Turn public age, gender and pedestrian datasets into balanced, leak-free, validated training shards.

    Try "curate demo" first. Exit status 1 is a fault in the data, 2 a fault in the call.
    """


for _command in (
    *(making.demo, looking.sources),
    *(job.ingest, job.dedupe, job.split, job.balance, job.validate, job.shard),
    *(looking.plot_distribution, looking.report, looking.explain, making.export, making.build),
    *(learning.train, learning.evaluate, predicting.predict),
):
    main.add_command(_command)
