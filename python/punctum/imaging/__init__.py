"""How an emitter becomes an image: the camera, its noise laws, a model's parameters, and the bound that they set."""
