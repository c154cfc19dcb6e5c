from trt_triage.cli import main

main()
