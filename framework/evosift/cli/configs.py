"""Where Hydra finds configs: in the user's folders, and then in evosift's own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf

from evosift.cli.arguments import GROUPS, SEARCH_PATH, CommandLine
from evosift.cli.quoting import key_of
from evosift.errors import InputError
from evosift.plugins.registry import registry
from evosift.tasks.settings import BASE_CONFIG, KINDS, NAME, Settings, default_names, default_sections, defaults_of


class _UsersFolders(SearchPathPlugin):
    """Hydra makes its plugins without arguments, so the folders are set on the class while it starts."""

    addresses: ClassVar[Sequence[str]] = ()

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for address in reversed(self.addresses):
            search_path.prepend("command-line", address, anchor="main")


@dataclass(frozen=True)
class Configs:
    """The config to start from, the user's folders, and any override of `hydra.searchpath`."""

    name: str
    addresses: list[str]
    search_path: list[str]

    @classmethod
    def of(cls, line: CommandLine) -> Configs:
        flags = line.flags
        name = flags.config_name or ("config" if flags.config_path else BASE_CONFIG)
        addresses = [_address(folder) for folder in (flags.config_path, flags.config_dir) if folder]
        return cls(name, addresses, line.search_path)

    @property
    def are_own(self) -> bool:
        """Whether any config may be the user's own."""
        return bool(self.addresses or self.search_path)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        """Yield a Hydra that knows these configs. `hydra.main` would read `sys.argv`, and print tracebacks."""
        if GlobalHydra.instance().is_initialized():
            yield GlobalHydra.instance().hydra
            return
        _store_configs()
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

    def settings(self, overrides: Sequence[str], config: DictConfig | None = None) -> Settings:
        """Check the config of these overrides, which is composed unless it is given."""
        config = self.compose(overrides) if config is None else config
        values: Any = OmegaConf.to_container(without_hydra(config), resolve=True)
        return Settings.of(values, set(map(key_of, overrides)), self.written_keys(overrides))

    def written_keys(self, overrides: Sequence[str]) -> set[str]:
        """Return the components that the user's files choose, and the options that are there without the defaults."""
        if not self.are_own:
            return set()
        choices = [word for word in overrides if "." not in key_of(word) or key_of(word) == SEARCH_PATH]
        with self.opened():
            _store_configs(with_options=False)
            try:
                config = self.compose(choices)
            finally:
                _store_configs()
        sections = {kind: config[kind] for kind in KINDS if isinstance(config.get(kind), DictConfig)}
        options = {f"{kind}.{key!s}" for kind, section in sections.items() for key in section if key != NAME}
        return options | {kind for kind, section in sections.items() if section.get(NAME) != default_names()[kind]}

    def is_own_group(self, key: str) -> bool:
        if not self.are_own or "." in key or key in GROUPS:
            return False
        with self.opened() as app:
            group, overrides = key.partition("@")[0], list(self.search_path)
            return bool(app.config_loader.get_group_options(group, config_name=self.name, overrides=overrides))


def experiments() -> list[str]:
    """Return the names of the presets."""
    return sorted(path.name.removesuffix(".yaml") for path in (files("evosift_conf") / "experiment").iterdir())


def without_hydra(config: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


def _store_configs(*, with_options: bool = True) -> None:
    """Give Hydra one config for each component, and one with the options of the selector and the tasks."""
    store = ConfigStore.instance()
    for kind in KINDS:
        for component in registry().components(kind):
            options = defaults_of(component.factory) if with_options else {}
            store.store(component.name, {NAME: component.name} | options, kind)
    store.store("signatures", default_sections())


def _address(folder: str) -> str:
    if "://" in folder:
        return folder
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise InputError(f"There is no folder {folder}: name the one that holds your configs.")
    return f"file://{path.absolute()}"
