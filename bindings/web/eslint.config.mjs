// Run from the project's root, so that it reaches the command's pages too: see `lint`.

import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { files: ["**/*.ts"], rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] } },
  // tsc finds unknown names in the source, and running the tests in them.
  { rules: { "no-undef": "off", eqeqeq: ["error", "smart"] } },
  // The pages' scripts are joined, and use each other's names.
  { files: ["src/**/*.js"], languageOptions: { sourceType: "script" }, rules: { "no-unused-vars": ["error", { vars: "local" }] } },
  { files: ["src/**/*.d.ts"], rules: { "@typescript-eslint/no-unused-vars": "off" } },
];
