"""The conformance suite, which every retriever must pass. It needs pytest: install `tidings[testing]`."""

import pytest

pytest.register_assert_rewrite("tidings.testing.conformance")

from tidings.testing.conformance import Conformance, Subject  # noqa: E402
from tidings.testing.pipeline import Pipeline  # noqa: E402

__all__ = ["Conformance", "Pipeline", "Subject"]
