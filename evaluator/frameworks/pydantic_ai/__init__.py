"""The guard as a capability of a Pydantic AI agent."""

from evaluator.frameworks.pydantic_ai.capability import GuardCapability

__all__ = ["GuardCapability"]
