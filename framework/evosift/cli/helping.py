"""`--help`. Hydra's own takes seconds, because it copies every config once for each group."""

from string import Template

import hydra
from omegaconf import OmegaConf

from evosift.cli.arguments import Invocation, first_job
from evosift.cli.settings import KINDS, experiments
from evosift.registry import registry
from evosift.report.terminal import wrapped


def help_text(invocation: Invocation) -> str:
    """Fill in the config's help template with the components' names and the options of the chosen ones."""
    with hydra.initialize_config_module("evosift_conf", version_base="1.3"):
        config = hydra.compose("config", first_job(invocation), return_hydra_config=True)
    names = {kind: [component.name for component in registry().components(kind)] for kind in KINDS}
    names["experiment"] = experiments()
    groups = "".join(f"{line}\n" for kind in names for line in wrapped(", ".join(names[kind]), f"{kind}: "))
    options = OmegaConf.to_yaml(OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]))
    return Template(config.hydra.help.template).substitute(APP_CONFIG_GROUPS=groups, CONFIG=options).rstrip()
