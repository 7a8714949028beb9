cmake_minimum_required(VERSION 3.25)
project(Llm LANGUAGES C)

find_package(Fusion 0.1 REQUIRED COMPONENTS C)

add_executable(llm main.c)
target_link_libraries(llm PRIVATE Fusion::C)
