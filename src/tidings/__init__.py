"""Tidings tells a team what is happening in its projects."""

lazy from tidings.retrievers.documents.rules import NumberedRule, Rule, rule_registry

__version__ = "0.1.0"

__all__ = ["NumberedRule", "Rule", "rule_registry"]
