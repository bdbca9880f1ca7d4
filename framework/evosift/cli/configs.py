"""Where Hydra finds configs: in the user's folders, and then in evosift's own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf

from evosift.cli.arguments import GROUPS, CommandLine
from evosift.cli.catalog import TASKS
from evosift.cli.quoting import key_of
from evosift.cli.settings import BASE_CONFIG, KINDS, NAME, Settings, store_configs
from evosift.errors import InputError


class _UsersFolders(SearchPathPlugin):
    """Hydra makes its plugins without arguments, so the folders are set on the class while it starts."""

    addresses: ClassVar[Sequence[str]] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for address in reversed(self.addresses):
            search_path.prepend("command-line", address, anchor="main")


@dataclass(frozen=True)
class Configs:
    """The config to start from, the user's folders, and whether any config may be the user's own."""

    name: str
    addresses: list[str]
    are_own: bool

    @classmethod
    def of(cls, line: CommandLine) -> "Configs":
        flags = line.flags
        name = flags.config_name or ("config" if flags.config_path else BASE_CONFIG)
        addresses = [_address(folder) for folder in (flags.config_path, flags.config_dir) if folder]
        return cls(name, addresses, bool(addresses) or "hydra.searchpath" in line.texts)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """Yield a Hydra that knows these configs. `hydra.main` would read `sys.argv`, and print tracebacks."""
        if GlobalHydra.instance().is_initialized():
            yield GlobalHydra.instance().hydra
            return
        store_configs(TASKS)
        Plugins.instance().register(_UsersFolders)
        _UsersFolders.addresses = self.addresses
        try:
            with hydra.initialize_config_module("evosift_conf", "evosift", version_base="1.3"):
                yield GlobalHydra.instance().hydra
        finally:
            _UsersFolders.addresses = ()

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        """Return the config with Hydra's own part."""
        with self.opened():
            try:
                return hydra.compose(self.name, list(overrides), return_hydra_config=True)
            except RecursionError:
                raise InputError(f"The config {self.name!r} includes itself: list `{BASE_CONFIG}` there.") from None

    def options(self, group: str, search_path: Sequence[str]) -> list[str]:
        """Return the configs of a group. `search_path` holds any override of `hydra.searchpath`."""
        with self.opened() as app:
            return list(app.config_loader.get_group_options(group, config_name=self.name, overrides=list(search_path)))

    def settings(self, overrides: Sequence[str], config: DictConfig | None = None) -> Settings:
        """Check the config of these overrides, which is composed unless it is given."""
        config = self.compose(overrides) if config is None else config
        return Settings.of(config, set(map(key_of, overrides)), self.written_keys(overrides), TASKS)

    def written_keys(self, overrides: Sequence[str]) -> set[str]:
        """Return the components that the user's files choose, and the options that are there without the defaults."""
        if not self.are_own:
            return set()
        choices = [word for word in overrides if "." not in key_of(word) or key_of(word) == "hydra.searchpath"]
        with self.opened():
            store_configs(TASKS, with_options=False)
            try:
                config = self.compose(choices)
            finally:
                store_configs(TASKS)
        sections = {kind: config[kind] for kind in KINDS if isinstance(config.get(kind), DictConfig)}
        options = {f"{kind}.{key!s}" for kind, section in sections.items() for key in section if key != NAME}
        return options | {kind for kind, section in sections.items() if section.get(NAME) != _default_names()[kind]}

    def is_own_group(self, key: str, search_path: Sequence[str]) -> bool:
        could_be = self.are_own and "." not in key and key not in GROUPS
        return could_be and bool(self.options(key.partition("@")[0], search_path))


@cache
def _default_names() -> dict[str, str]:
    base: Any = OmegaConf.create((files("evosift_conf") / f"{BASE_CONFIG}.yaml").read_text(encoding="utf-8"))
    return {kind: name for entry in base.defaults if not isinstance(entry, str) for kind, name in entry.items()}


def _address(folder: str) -> str:
    if "://" in folder:
        return folder
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise InputError(f"There is no folder {folder}: name the one that holds your configs.")
    return f"file://{path.absolute()}"
