# DCGM's diagnostic as a stage. It needs nv-hostengine running, and tests every GPU that DCGM sees,
# whatever `gpus` says.
site_stages:
  dcgm:
    title: DCGM diagnostic
    question: Does NVIDIA's own diagnostic pass?
    command: [dcgmi, diag, -r, 3]
    timeout: 1h
    takes: 15m
    expect: '\| +Pass\b'
    forbid: '^\|.*\bFail\b.*'
