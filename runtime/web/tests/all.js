/** The whole suite in one process, so that it shares a browser and the shaders compiled there. */

import "./tensor.test.js";
import "./session.test.js";
import "./gpu.test.js";
import "./kernels.test.js";
import "./environment.test.js";
import "./subgroups.test.js";
import "./comparison.test.js";
import "./demo.test.js";
import "./demo-trouble.test.js";
import "./layout.test.js";
import "./package.test.js";
import "./transformers.test.js";
