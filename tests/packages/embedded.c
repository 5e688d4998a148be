#include "model.h"

#include <stdio.h>
#include <stdlib.h>

int main(void) {
  float x[] = {1, 2, 3}, y = 0;
  const char *error = model_run(x, &y, malloc(lamella_workspace_bytes(&model_model, 1)), NULL, NULL);
  printf("%g\n", y);
  return error != NULL;
}
