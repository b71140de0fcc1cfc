"""The samples are written after the print statements and formats of each tool."""

import pytest

from card import readers
from card.bench import NotMeasured

NVBANDWIDTH = """Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
           0
 0     51.71

SUM host_to_device_memcpy_ce 51.71

SUM device_to_host_memcpy_ce 53.05
"""
BABELSTREAM = """CUDA Driver: 13000
function,num_times,n_elements,sizeof,max_MB_per_sec,min_runtime,max_runtime,avg_runtime
Copy,100,268435456,8,3.02312e+06,0.00142071,0.00143,0.001425
Triad,100,268435456,8,920500,0.007,0.0071,0.00705
"""
GPU_BURN = (
    "".join(
        f"\r{25 * step}.0%  proc'd: {30 * step} ({rate} Gflop/s)   errors: 0   temps: 50 C "
        for step, rate in enumerate((20000, 400000, 362000, 360000), 1)
    )
    + "\ndone\n\nTested 1 GPUs:\n\tGPU 0: OK\n"
)
NCU = f"""==PROF== Connected to process 7
{{"finished": ["shapes"]}}
"ID","Kernel Name","Block Size","Grid Size","Metric Name","Metric Unit","Metric Value"
"0","vector_add","(256, 1, 1)","(8192, 1, 1)","{readers.OCCUPANCY}","%","81.50"
"1","vector_add","(256, 1, 1)","(8192, 1, 1)","{readers.OCCUPANCY}","%","76.25"
"2","matrix_add_2d","(32, 16, 1)","(256, 512, 1)","{readers.OCCUPANCY}","%","70"
"2","matrix_add_2d","(32, 16, 1)","(256, 512, 1)","gpu__time_duration.sum","ns","290,000"
"""


def test_nvbandwidth_is_read_by_test():
    assert readers.nvbandwidth(NVBANDWIDTH, "host_to_device_memcpy_ce") == 51.71
    assert readers.nvbandwidth(NVBANDWIDTH, "device_to_host_memcpy_ce") == 53.05


def test_babelstream_megabytes_become_gigabytes():
    assert readers.babelstream(BABELSTREAM) == pytest.approx({"Copy": 3023.12, "Triad": 920.5})


def test_gpu_burn_is_read_once_it_has_settled():
    assert readers.gpu_burn(GPU_BURN) == 361


def test_power_leaves_out_the_idle_ends_and_the_rise():
    assert readers.loaded_power([120] * 30 + [500, 600, 650, 698, 700, 702] + [130] * 10) == 700


def test_occupancy_is_that_of_each_shapes_last_launch():
    wanted = {("vector_add", (256, 1)): 76.25, ("matrix_add_2d", (32, 16)): 70}
    assert readers.ncu_occupancy(NCU) == wanted


@pytest.mark.parametrize(
    ("summary", "errors"),
    [
        ("ERROR SUMMARY: 0 errors", 0),
        ("ERROR SUMMARY: 1 error", 1),
        ("RACECHECK SUMMARY: 2 hazards displayed (1 error, 1 warning)", 2),
    ],
)
def test_sanitizer_summaries(summary, errors):
    text = f"========= COMPUTE-SANITIZER\n========= {summary}\n"
    assert readers.sanitizer_errors(text) == errors


def test_results_survive_a_traceback_between_them():
    text = '{"fp16": 650.5}\nTraceback (most recent call last):\n{"bf16": 700}\n'
    assert readers.json_lines(text) == {"fp16": 650.5, "bf16": 700}


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (lambda text: readers.nvbandwidth(text, "device_local_copy"), NVBANDWIDTH),
        (readers.babelstream, BABELSTREAM.replace("max_MB", "max_GiB")),
        (readers.gpu_burn, GPU_BURN.replace("OK", "FAULTY")),
        (readers.ncu_occupancy, "==ERROR== ERR_NVGPUCTRPERM"),
        (readers.sanitizer_errors, "========= Error: Target application terminated"),
        (readers.loaded_power, [0, 0, 0]),
    ],
)
def test_output_without_its_figure_is_refused(reader, text):
    with pytest.raises(NotMeasured):
        reader(text)
