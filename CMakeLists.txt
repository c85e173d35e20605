cmake_minimum_required(VERSION 3.25)
project(throttlegate VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Rate-limiting reverse proxy with Laravel's throttle behaviour")

option(THROTTLEGATE_TESTS "Build the tests" OFF)
option(THROTTLEGATE_WERROR "Treat compiler warnings as errors" OFF)
set(THROTTLEGATE_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined")

include(cmake/Compiler.cmake)
include(cmake/Module.cmake)

find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

# In the order of docs/architecture.md: a module uses only modules above it.
throttlegate_module(base      LIBRARIES OpenSSL::Crypto fmt::fmt Boost::headers Threads::Threads)
throttlegate_module(limit     USES base)
throttlegate_module(http      USES base LIBRARIES Boost::json)
throttlegate_module(identity  USES base LIBRARIES Boost::json)
throttlegate_module(policy    USES http identity limit)
throttlegate_module(config    USES policy LIBRARIES yaml-cpp::yaml-cpp)
throttlegate_module(telemetry USES base LIBRARIES spdlog::spdlog)
throttlegate_module(net       USES http LIBRARIES OpenSSL::SSL)
throttlegate_module(store     USES config limit net telemetry)
throttlegate_module(upstream  USES config net telemetry)
throttlegate_module(proxy     USES store upstream)
throttlegate_module(admin     USES store upstream)
throttlegate_module(tools     USES config)
throttlegate_module(app       USES admin proxy tools LIBRARIES CLI11::CLI11)
target_compile_definitions(throttlegate_app PRIVATE THROTTLEGATE_VERSION="${PROJECT_VERSION}")

add_executable(throttlegate src/main.cpp)
target_link_libraries(throttlegate PRIVATE throttlegate_app)

include(cmake/Install.cmake)

if(THROTTLEGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
