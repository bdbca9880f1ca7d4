"""The flags that show something and run nothing: help, the config, and shell completion."""

import argparse
from string import Template
from typing import Any

from omegaconf import OmegaConf

from evosift.cli.arguments import GROUPS, CommandLine, Flags
from evosift.cli.configs import Configs, without_hydra
from evosift.cli.invocation import first_job
from evosift.cli.output import say
from evosift.report.terminal import wrapped


def show(app: Any, line: CommandLine, configs: Configs) -> bool:
    """Show what a flag asks for, and tell whether one did."""
    flags = line.flags
    if flags.shell_completion:
        # Hydra reads the line to complete with a parser whose lazy help strings fail a check of Python 3.14.
        argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
        app.shell_completion(configs.name, [f"{key}={text}" for key, text in line.texts.items()])
    elif flags.help:
        say(_help_text(app, line, configs))
    elif flags.hydra_help:
        app.hydra_help(configs.name, Flags(), flags)
    elif flags.cfg:
        app.show_cfg(configs.name, first_job(line, configs), flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        app.show_info(flags.info, configs.name, first_job(line, configs))
    else:
        return False
    return True


def _help_text(app: Any, line: CommandLine, configs: Configs) -> str:
    """Fill in the help template. Hydra's own help takes seconds, because it copies every config for each group."""
    config = configs.compose(first_job(line, configs))
    sources = app.config_loader.get_sources()
    names = {
        group: sorted({name for s in sources if s.is_group(group) for name in s.list(group, None)}) for group in GROUPS
    }
    groups = "".join(f"{text}\n" for group in GROUPS for text in wrapped(", ".join(names[group]), f"{group}: "))
    options = OmegaConf.to_yaml(without_hydra(config))
    return Template(config.hydra.help.template).safe_substitute(APP_CONFIG_GROUPS=groups, CONFIG=options).rstrip()
