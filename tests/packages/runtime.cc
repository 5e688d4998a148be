#include <lamella/Model.h>

#include <iostream>

int main() {
  float x[] = {1, 2, 3}, y = 0;
  lamella::Model::load("model.so").run({x}, {&y});
  std::cout << y << '\n';
}
