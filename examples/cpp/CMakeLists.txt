cmake_minimum_required(VERSION 3.23)
project(three_jobs LANGUAGES CXX)

find_package(calve 0.1 REQUIRED)
# Only to look at the rows. Any library that takes an Arrow C stream would do.
find_package(Arrow REQUIRED)

add_executable(three_jobs three_jobs.cc)
target_link_libraries(three_jobs PRIVATE calve::calve Arrow::arrow_shared)
