"""`thermotwin evaluate robustness`"""

from thermotwin.cli.console import progress
from thermotwin.cli.evaluate._study import Seeds, Study
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.cli.sttr_options import SttrOptions


@grouped
def command(
    logs: Logs, study: Study, roles: RoleOptions, options: SttrOptions, reading: Reading, seeds: Seeds = 3
) -> None:
    """Test the inverter paper's networks on noisy, drifting and lost channels."""
    from thermotwin.evaluation.robustness import disturb
    from thermotwin.report.inverter_paper import robustness_sections

    recipe = options.recipe()
    data = study.read(logs, reading, roles, recipe)
    with progress() as shown:
        result = disturb(data, recipe, seeds=seeds, seed=study.seed, progress=shown)
    study.show("Robustness", data, robustness_sections(result), result.to_dict())
