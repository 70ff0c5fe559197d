"""`consensus mcp`."""

from consensus.cli.flags import ANSWER_FLAGS, PolicyFlags, warn_of_embedded_model


def mcp(*, flags: PolicyFlags) -> None:
    from consensus.adapters.mcp import mcp_server  # It needs an extra.

    flags.warn_of_unused("This server takes each question's options from its client", ANSWER_FLAGS)
    config = flags.parsed()
    server = mcp_server(config.council, policy=config.guard.policy or "", blind=config.guard.blind)
    warn_of_embedded_model(config)
    server.run("stdio")
