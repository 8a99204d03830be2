"""What several commands take."""

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
run_argument = click.argument("run", required=False, envvar="GRAPHCYCLE_RUN")
