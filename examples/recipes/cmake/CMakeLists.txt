cmake_minimum_required(VERSION 3.13)
project(transpose C)
add_executable(transpose ../../transpose.c)
target_compile_definitions(transpose PRIVATE TILE=${TILE} UNROLL=${UNROLL})
