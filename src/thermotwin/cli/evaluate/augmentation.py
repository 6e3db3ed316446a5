"""`thermotwin evaluate augmentation`"""

from thermotwin.cli.console import progress
from thermotwin.cli.evaluate._study import Study
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped
from thermotwin.cli.sttr_options import Preparation


@grouped
def command(logs: Logs, study: Study, roles: RoleOptions, options: Preparation, reading: Reading) -> None:
    """Compare real windows of a rare condition with those that GAN, DCGAN and RTDG generate."""
    from thermotwin.evaluation.generation import compare_generators
    from thermotwin.report.inverter_paper import generation_sections

    data = study.read(logs, reading, roles, options.recipe())
    with progress() as shown:
        result = compare_generators(data, seed=study.seed, progress=shown)
    study.show("Augmentation", data, generation_sections(result), result.to_dict())
