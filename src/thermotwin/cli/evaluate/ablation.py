"""`thermotwin evaluate ablation`"""

from thermotwin.cli.console import progress
from thermotwin.cli.evaluate._study import Seeds, Study
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.cli.sttr_options import SttrOptions


@grouped
def command(
    logs: Logs, study: Study, roles: RoleOptions, options: SttrOptions, reading: Reading, seeds: Seeds = 3
) -> None:
    """Compare the inverter paper's networks M1 to M5, and its ways of preprocessing."""
    from thermotwin.evaluation.ablation import ablate
    from thermotwin.report.inverter_paper import ablation_sections

    recipe = options.recipe()
    data = study.read(logs, reading, roles, recipe)
    with progress() as shown:
        result = ablate(data, recipe, seeds=seeds, seed=study.seed, progress=shown)
    study.show("Ablation", data, ablation_sections(result), result.to_dict())
