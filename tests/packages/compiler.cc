#include <lamella/Lamella.h>

#include <iostream>

int main(int, char **arguments) {
  const lamella::Model model = lamella::loadGraph(arguments[1]).compile();
  std::cout << model.run({{"x", lamella::Tensor::of({1, 1, 3}, {1, 2, 3})}}).at("y").get(0) << '\n';
}
