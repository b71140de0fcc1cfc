"""The readers, one file a tool. Where two tell the same fact, the earlier in TOOLS is believed."""

from gpuaccept.logs.tools import (
    bandwidth_test,
    dcgm_json,
    dcgm_table,
    device_query,
    gpu_burn,
    hpl,
    ibdev2netdev,
    ibstat,
    ibv_devinfo,
    kernel,
    lspci,
    nccl_tests,
    nvbandwidth,
    nvcc,
    nvlink,
    p2p_bandwidth_latency,
    perftest,
    rdma_link,
    simple_p2p,
    smi_csv,
    smi_errors,
    smi_query,
    smi_table,
    smi_xml,
    sweep,
    topo,
)

_READERS = (
    *(device_query, smi_query, smi_xml, smi_csv, smi_table, smi_errors, nvlink, topo, nvcc),
    *(nvbandwidth, p2p_bandwidth_latency, simple_p2p, bandwidth_test, nccl_tests, sweep),
    *(dcgm_table, dcgm_json, gpu_burn, hpl, perftest, lspci, kernel),
    *(ibstat, ibv_devinfo, rdma_link, ibdev2netdev),
)
TOOLS = tuple(reader.TOOL for reader in _READERS)
