// Plots are drawn by the server, at the size and in the colour scheme in which they are shown.

import { createHtml } from "./dom.js";

const MIN_WIDTH = 240;
const WIDTH_STEP = 20; // so that resizing the window does not request a plot for every pixel

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

export const getPlotStyle = (width) => ({
  width: Math.max(MIN_WIDTH, width - (width % WIDTH_STEP)),
  dark: darkScheme.matches,
});

export const createImage = ({ url, description }) => createHtml("img", { src: url, alt: description });
