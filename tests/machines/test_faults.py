import numpy as np
import pytest

from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.machines.faults import SENSOR_FAULTS, SensorFault, inject

TIME = np.arange(4000.0)
TRUE = 40 + np.sin(TIME / 100)
LOG = Log(TIME, {"t": TRUE})


def during(kind):
    return inject(LOG, [SensorFault(kind, "t", 1000, 3000, size=4, span_s=100)])["t"][1000:3000]


def test_each_fault_has_its_stated_shape():
    true = TRUE[1000:3000]
    assert np.allclose(during("bias") - true, 4)
    assert (during("drift") - true)[[0, 100, 200]] == pytest.approx([0, 4, 8])
    assert (during("open") == 0).all()
    assert (during("intermittent") == 0).mean() == pytest.approx(0.1, abs=0.01)
    assert (during("noise") - true).std() == pytest.approx(4, rel=0.1)
    assert (during("stuck") == true[0]).all()


@pytest.mark.parametrize("kind", SENSOR_FAULTS)
def test_row_by_row_equals_the_whole_log_and_other_rows_are_untouched(kind):
    fault = SensorFault(kind, "t", 100, 200)
    whole, sensor = inject(LOG, [fault])["t"], fault.start()
    rows = [sensor.read(TIME[row : row + 1], TRUE[row : row + 1])[0] for row in range(300)]
    assert np.array_equal(rows, whole[:300])
    assert np.array_equal(whole[~fault.active(TIME)], TRUE[~fault.active(TIME)])


def test_bad_faults_are_refused():
    with pytest.raises(InputError, match="Choose from"):
        SensorFault("wobble", "t", 0)
    with pytest.raises(InputError, match="after its onset"):
        SensorFault("bias", "t", 10, 5)
    with pytest.raises(InputError, match="no channel"):
        inject(LOG, [SensorFault("bias", "other", 0)])
