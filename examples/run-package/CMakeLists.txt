cmake_minimum_required(VERSION 3.25)
project(RunPackage LANGUAGES C)

find_package(Fusion 0.1 REQUIRED COMPONENTS Runtime)

add_executable(run-package main.c)
target_link_libraries(run-package PRIVATE Fusion::Runtime)
