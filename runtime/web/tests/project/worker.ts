import { readBar } from "./read";

void readBar().then((digit) => postMessage(digit));
