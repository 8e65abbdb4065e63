// Generates text with the tiny Llama, on ONNX Runtime's own C++ interface, and prints the logits.
// Where there is a GPU's provider, the cache stays on that GPU.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <iostream>
#include <numeric>

// As in many programs, these are destroyed only after `main`.
Ort::Env env;
Ort::Session session{nullptr};

int main(int, char **arguments) {
  auto providers = Ort::GetAvailableProviders();
  bool has_gpu = providers.front() == "WebGpuExecutionProvider";
  Ort::SessionOptions options;
  if (has_gpu) options.AppendExecutionProvider("WebGPU", {});
  session = Ort::Session(env, arguments[1], options);

  auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::MemoryInfo device(has_gpu ? "WebGPU_Buf" : "Cpu", OrtDeviceAllocator, 0, OrtMemTypeDefault);
  Ort::Allocator allocator(session, device);
  // The cache follows three other inputs, and the logits.
  auto inputs = session.GetInputNames(), outputs = session.GetOutputNames();
  auto shape = session.GetInputTypeInfo(3).GetTensorTypeAndShapeInfo().GetShape();
  shape[0] = 1;
  shape[2] = 0;
  std::vector<Ort::Value> cache;
  while (cache.size() < outputs.size() - 1) {
    cache.push_back(Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size()));
  }

  std::vector<int64_t> tokens{5, 17, 42}, mask;
  std::cout.precision(9);
  for (int step = 0; step < 8; step++) {
    std::vector<int64_t> positions(tokens.size());
    std::iota(positions.begin(), positions.end(), mask.size());
    mask.resize(mask.size() + tokens.size(), 1);

    Ort::IoBinding binding(session);
    auto bind_row = [&](const char *name, std::vector<int64_t> &row) {
      int64_t dims[] = {1, int64_t(row.size())};
      binding.BindInput(name, Ort::Value::CreateTensor(host, row.data(), row.size(), dims, 2));
    };
    bind_row("input_ids", tokens);
    bind_row("attention_mask", mask);
    bind_row("position_ids", positions);
    binding.BindOutput("logits", host);
    for (size_t part = 0; part < cache.size(); part++) {
      binding.BindInput(inputs[3 + part].c_str(), cache[part]);
      binding.BindOutput(outputs[1 + part].c_str(), device);
    }
    session.Run(Ort::RunOptions{}, binding);

    auto values = binding.GetOutputValues();
    std::move(values.begin() + 1, values.end(), cache.begin());
    auto dims = values[0].GetTensorTypeAndShapeInfo().GetShape();
    const float *last = values[0].GetTensorData<float>() + (dims[1] - 1) * dims[2];
    std::for_each(last, last + dims[2], [](float logit) { std::cout << logit << ' '; });
    std::cout << '\n';
    tokens = {std::max_element(last, last + dims[2]) - last};
  }
  std::cout << cache[0].GetTensorMemoryInfo().GetAllocatorName() << '\n';
}
