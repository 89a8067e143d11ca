"""Stack Overflow and the other sites of Stack Exchange."""

from tidings.retrievers.stackexchange.backend import StackExchange

__all__ = ["StackExchange"]
