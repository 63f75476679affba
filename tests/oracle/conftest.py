import sys

import pytest

pytest.register_assert_rewrite("support")

# OpenVINO reports its use over the network, unless this import fails.
sys.modules["openvino_telemetry"] = None
