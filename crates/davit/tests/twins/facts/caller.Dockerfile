ARG IMAGES
FROM $IMAGES/probe
ENV API_HOST=my_api
CMD ["see ENV patiently fetch $API_HOST:7000; see CMD patiently fetch ${2#*//}; see EXPOSE patiently fetch $PEER", "http://my_api:7000"]
