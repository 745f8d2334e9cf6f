# Configures only if the machine already has every library; ci/setup.sh asks before installing.
cmake_minimum_required(VERSION 3.21)
project(find_libraries LANGUAGES CXX)
include(../../cmake/Libraries.cmake)
