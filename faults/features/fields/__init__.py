"""`Fields` in the simulator, and its guarantees F1 to F6."""

from consensus.faults.features.fields.subject import FieldsSubject

__all__ = ["FieldsSubject"]
