"""From version 2 of the checkpoint's record, whose layers were pairs of numbers and whose lists ended at counts."""

from typing import Any

import msgspec

from vj.formats.model_migration import layer_of

_SURVIVORS = 1200
"""Version 2's default, which training now chooses."""


def to_listed_layers(record: dict[str, Any]) -> dict[str, Any]:
    """Version 2's content as version 3's. The weights beside it have the same layout in both."""
    job = msgspec.convert(record.get("job"), dict[str, Any])
    config = msgspec.convert(job.get("config", {}), dict[str, dict[str, Any]])
    if config.get("verifier", {}).get("survivors") == _SURVIVORS:
        config["verifier"]["survivors"] = None
        job["config"] = config
    recipe = msgspec.convert(record.get("recipe"), dict[str, Any] | None)
    if recipe is not None:
        for name in recipe.keys() & {"screen", "judge"}:
            design = msgspec.convert(recipe[name], dict[str, Any])
            pairs = msgspec.convert(design.get("layers"), list[tuple[int, int]])
            layers = [layer_of(number, *pair) for number, pair in enumerate(pairs)]
            recipe[name] = design | {"layers": msgspec.to_builtins(layers)}
    return record | {"job": job, "recipe": recipe}
