"""The patch transformer that AViT and IC-NPDE's hypernetwork are both built on."""
