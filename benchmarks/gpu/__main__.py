from benchmarks.gpu.pack import main

main()
