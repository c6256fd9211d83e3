#pragma once

constexpr int kBlock = 128;
