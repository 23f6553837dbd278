# Each file in kernels/ has a test, which reads the build's copy. So a trial that skipped its build would show.
cmake_minimum_required(VERSION 3.21)
project(kernels NONE)
enable_testing()
foreach(kernel add exp)
  configure_file(kernels/${kernel} ${kernel} COPYONLY)
  add_test(NAME ${kernel} COMMAND sh -c "echo ${kernel} is $(cat ${kernel}); grep -qx right ${kernel}")
endforeach()
