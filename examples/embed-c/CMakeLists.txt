cmake_minimum_required(VERSION 3.25)
project(EmbedC LANGUAGES C)

find_package(Fusion 0.1 REQUIRED COMPONENTS C)

add_executable(embed-c main.c)
target_link_libraries(embed-c PRIVATE Fusion::C)
