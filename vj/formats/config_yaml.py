"""Configs as YAML files, or by the name of one that ships with vj."""

import re
from pathlib import Path
from typing import Any

import msgspec
import msgspec.inspect

from vj.errors import SettingError, VjError, suggest
from vj.formats.files import PathLike, read_text
from vj.model.config import Config

MAX_CONFIG_BYTES = 1 << 20
_PACKAGE = Path(__file__).parent.parent


def named_configs() -> dict[str, Path]:
    """The configs that ship with vj, by name."""
    # A wheel holds them inside the package, a checkout beside it.
    folder = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(source: Config | PathLike | None) -> Config:
    """The config in a file or of that name, or the defaults for None. A mistake is reported with its line."""
    if source is None or isinstance(source, Config):
        return source or Config()
    import yaml

    path = Path(source) if Path(source).is_file() else named_configs().get(str(source), Path(source))
    if not path.exists():
        raise VjError(f"{source}: no such config file or name; {suggest(str(source), named_configs())}")
    lines: dict[str, int] = {}  # For each key, in msgspec's notation: "$.scan.step".
    try:
        root = yaml.compose(read_text(path, MAX_CONFIG_BYTES), yaml.SafeLoader)
        settings = _plain(root, msgspec.inspect.type_info(Config), "$", lines, source) if root else None
        return _with_stated_defaults(msgspec.convert(settings or {}, Config, strict=False), settings or {})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SettingError(f"{source}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise SettingError(f"{source}: not valid YAML") from None
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at ")
        key = re.sub(r"\[.*", "", key.strip("`"))
        raise SettingError(f"{source}:{lines.get(key, 1)}: {key.removeprefix('$.') or 'config'}: {problem}") from None


def _with_stated_defaults(config: Config, settings: dict[str, dict[str, Any]]) -> Config:
    keys = [
        f"{section}.{key}" for section in settings for key in settings[section] if key not in config.stated(section)
    ]
    return msgspec.structs.replace(config, stated_defaults=tuple(sorted(keys)))


def _plain(node: Any, expected: msgspec.inspect.Type, key: str, lines: dict[str, int], source: PathLike) -> Any:
    """A YAML node as dicts, lists and words. Walking it beside the types catches unknown keys at their line."""
    where = f"{source}:{node.start_mark.line + 1}"
    if node.id == "scalar":
        word = node.value.lower()
        if node.tag.endswith(":null"):
            return None
        return word in ("true", "yes", "on") if node.tag.endswith(":bool") else word
    if node.id == "sequence" and all(item.id == "scalar" for item in node.value):
        return [item.value for item in node.value]
    if node.id != "mapping" or not isinstance(expected, msgspec.inspect.StructType):
        raise SettingError(f"{where}: {key.removeprefix('$').lstrip('.') or 'a config'} cannot have this form")
    fields = {field.name: field.type for field in expected.fields if field.name != "stated_defaults"}
    result = {}
    for name_node, value in node.value:
        name = str(name_node.value) if name_node.id == "scalar" else "?"
        line = name_node.start_mark.line + 1
        field = name.strip().lower().replace("-", "_")
        if field not in fields:
            raise SettingError(f"{source}:{line}: unknown key '{name}'; {_hint(field, expected)}")
        inner_key = f"{key}.{field}"
        if inner_key in lines:
            raise SettingError(f"{source}:{line}: '{name}' is given twice")
        lines[inner_key] = line
        if (plain := _plain(value, fields[field], inner_key, lines, source)) is not None:
            result[field] = plain
    return result


def _hint(name: str, struct: msgspec.inspect.StructType) -> str:
    """What to say about an unknown key: the section that it belongs in, or else a similar key."""
    keys = [field.name for field in struct.fields if field.name != "stated_defaults"]
    inner_keys = []
    for section in struct.fields:
        if isinstance(section.type, msgspec.inspect.StructType):
            for setting in section.type.fields:
                if setting.name == name:
                    return f"it belongs under '{section.name}'"
                inner_keys.append(f"{section.name}: {setting.name}")
    hint = suggest(name, keys + inner_keys)
    # Without a near match, `suggest` lists every choice, and the inner keys would be too many.
    return hint if hint.endswith("?") else suggest(name, keys)
