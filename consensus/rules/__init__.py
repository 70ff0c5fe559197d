"""The rules that go beyond the basic four in `consensus.machine.rules`, a folder each."""
