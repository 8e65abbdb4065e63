import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["lib/native"]),
  js.configs.recommended,
  {
    files: ["lib/**/*.ts", "demo/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked, typescript.configs.stylisticTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // onnxruntime-web's types have names such as `Tensor.Type`.
      "@typescript-eslint/no-namespace": ["error", { allowDeclarations: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    },
  },
  // Its types exist only where a test has installed the package, and are checked there.
  { files: ["tests/**/*.ts"], extends: [typescript.configs.strict] },
  // Tests run in Node.js, and hand functions to a page.
  { files: ["**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["tests/*.js"], languageOptions: { globals: { ort: "readonly", onnx: "readonly" } } },
);
