"""Our model format: versioned JSON."""

from vj.formats.model_migration import to_integer_networks
from vj.formats.versioned import StoredFormat, only_adds_fields
from vj.model.model import Model

MODEL_FORMAT = StoredFormat("vj-model", Model, migrations=(only_adds_fields, to_integer_networks))


def encode_model(model: Model) -> str:
    """One line a stage, so that two models can be compared with diff."""
    text = MODEL_FORMAT.encode(model)
    for key in ('{"learners":[', '"presets":{', '"training":{', '"pruned":{', '{"layer":'):
        text = text.replace(key, "\n" + key)
    return text
