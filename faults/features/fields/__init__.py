"""`Fields` in the simulator, and its guarantees F1 to F4."""

from consensus.faults.features.fields.subject import FieldsSubject

__all__ = ["FieldsSubject"]
